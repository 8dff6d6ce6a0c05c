from dawnbench.cli.app import main

main()
