// Built once as a static library and once as a shared one, each with its own NAME and VALUE.

int NAME() { return VALUE; }  // NOLINT(misc-use-internal-linkage)
