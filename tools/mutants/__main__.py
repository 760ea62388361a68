from tools.mutants import main

main()
