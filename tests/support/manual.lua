-- Takes the examples out of a manual's pages, and runs them among stand-ins for the programs and files that they name.
local support = require("support")

local manual = {}

-- A page's fenced blocks, in order: { language, text }.
function manual.blocks(page)
  local blocks = {}
  for language, text in ("\n" .. support.read(page)):gmatch("\n```(%a*)\n(.-\n)```") do
    blocks[#blocks + 1] = { language = language, text = text }
  end
  return blocks
end

-- The file that a Lua or YAML block says it is, in a comment on its first line.
function manual.file_name(block)
  return block.text:match("^%-%- ([%w_/-]+%.lua)") or block.text:match("^# ([%w_/-]+%.yaml)")
end

-- The lines of a shell block that run xperf alone. Those that would take the stacks of the whole system are left out.
function manual.commands(block)
  local commands = {}
  for line in (block.language == "sh" and block.text or ""):gmatch("[^\n]+") do
    local command = line:gsub("%s+# .*", ""):gsub("^sudo ", "")
    local takes_stacks = command:find(" %-g") or command:find("%-%-wall") or command:find("%-%-call%-graph")
    local is_system_wide = (command .. " "):find(" %-a ") or command == "xperf top"
    if command:find("^xperf ") and not (is_system_wide and takes_stacks) then
      commands[#commands + 1] = command:gsub(" && .*", ""):gsub(" | %a+%.pl .*", ""):gsub(" &$", "")
    end
  end
  return commands
end

local PROGRAMS = { "app", "app-old", "app-new", "server", "old", "new", "bin/make" }

-- A folder with the stand-in programs, recordings that `xperf` made of them, and the files that the page shows.
function manual.scene(page, xperf)
  local folder = support.folder({ ["input"] = "", ["bin/.keep"] = "", ["CODEOWNERS"] = "* @shop/search\n" })
  local program = support.workload("stand_in.c")
  for _, name in ipairs(PROGRAMS) do support.must({ "cp", program, folder .. "/" .. name }) end
  support.must({ "ln", "-s", xperf, folder .. "/bin/xperf" })
  support.must("for name in before after perf perf; do bin/xperf record -g -o $name.data ./server; done; "
    .. "for copy in fleet web1 web2; do mkdir $copy; cp perf.data $copy; done", { cwd = folder })
  for _, block in ipairs(manual.blocks(page)) do
    local name = manual.file_name(block)
    if name then support.write(folder .. "/" .. name, block.text) end
  end
  return folder
end

-- Runs one example. A process that it attaches to is a stand-in, long sleeps are short, and Ctrl-C ends the rest.
function manual.run(command, folder)
  local line = command:gsub("1234", "$target"):gsub("sleep %d+$", "sleep 0.2"):gsub("/var/lib/%S+/", "")
  local script = ([[
    export PATH=$PWD/bin:$PATH XPERF_PATH=$PWD GITHUB_STEP_SUMMARY=summary.md
    target=0
    if %s; then ./server --serve >/dev/null & target=$!; trap 'kill $target' EXIT; fi
    export target
    timeout --preserve-status -s INT %d bash -o pipefail -c %s]]):format(tostring(line ~= line:gsub("%$target", "")),
    line:find("^xperf compare") and 30 or 3, support.quote(line))
  return support.run(script, { cwd = folder })
end

return manual
