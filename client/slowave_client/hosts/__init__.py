"""What `slowave setup`, `uninstall` and `doctor` know: agent hosts' files, and the service manager's."""
