"""The back end for a container that allows neither Docker nor user namespaces.

backend.py    what a command may reach, and the record of it
filters.py    the system calls that it may make
launcher.py   a script that applies both, and starts the command
broker.py     answers, in the launcher, the calls that are safe only for some arguments
"""
