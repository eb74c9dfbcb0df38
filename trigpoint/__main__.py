from trigpoint.cli.app import main

main()
