from benchseal.cli import main

main()
