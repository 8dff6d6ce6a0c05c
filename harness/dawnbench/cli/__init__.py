"""The command line. commands.py declares each command, and app.py runs one."""
