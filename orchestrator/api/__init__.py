"""The verbs that the command line and users' programs share."""
