// The environment as it was at the start, with the variables that Go does not see.
extern char **inherited_environment;

// was_ignored reports whether the signal was ignored at the start.
int was_ignored(int sig);

// start_command starts a process with the signals, limits and closed streams that this
// one inherited. It returns the PID, or an error's number with a minus sign.
int start_command(const char *path, char **argv, char **env);
