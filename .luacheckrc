std = "luajit"
max_line_length = 120
self = false
exclude_files = { "build" }
files["**/*_spec.lua"] = { std = "+busted" }
files["tests/servers"] = { std = "+busted" }
files["tests/support"] = { std = "+busted" }
files["tests/released"] = { std = "+busted" }
