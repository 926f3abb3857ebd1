"""Running a hall without containers: its parts are local processes under one supervisor."""
