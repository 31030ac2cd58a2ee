from dfc.tools.cli import main

main()
