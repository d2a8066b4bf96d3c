from shmemtest.cli.main import main

main()
