"""Each module here is one command, and `sweeper.cli.registry` lists them. A command's module has these four names:

SUMMARY               one sentence for `sweeper --help`
EXAMPLES              whole command lines, for the command's own help
add_options(parser)   adds its arguments to an argparse parser, each with a help text
handle(arguments)     does the work, and returns an `ExitStatus`

`sweeper --help` imports them all. So that it stays quick, a module imports anything that needs pandas or Hydra only
within the function that uses it.
"""
