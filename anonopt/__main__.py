from anonopt.cli import main

main()
