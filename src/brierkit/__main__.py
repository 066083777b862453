from brierkit.cli import main

main(prog_name="brierkit")
