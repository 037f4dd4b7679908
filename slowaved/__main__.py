from slowaved.main import main

main()
