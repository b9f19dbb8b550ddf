from modelgraph.cli import main

main()
