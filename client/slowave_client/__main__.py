from slowave_client.main import main

main()
