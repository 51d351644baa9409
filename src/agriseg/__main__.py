from agriseg.cli.main import main

main()
