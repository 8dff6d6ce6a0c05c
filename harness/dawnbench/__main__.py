from dawnbench.cli import main

main()
