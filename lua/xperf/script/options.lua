return require("xperf.command.declared")
