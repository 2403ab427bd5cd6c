flowrun_add_flow(fanout "Square 0 to N-1 in a foreach, and add them up")
