from flightsw_ground.cli import main

main()
