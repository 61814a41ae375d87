from warpglass.launcher import main

main()
