-- For tests of probes: the programs of tests/workloads/probed, and what probes fetch from them.
local cjson = require("cjson")
local scripts = require("support.scripts")
local support = require("support")

local probes = {}

local GO_CACHE = support.root .. "/build/go-cache"

-- Each spec has copies of its own, so no other sees their probes.
function probes.c(flags, compiler)
  return support.workload("probed/plain.c", (flags or "-O2") .. " -g", compiler)
end

function probes.cxx(flags)
  return support.workload("probed/throwing.cc", (flags or "-O2") .. " -g -std=c++17")
end

function probes.rust(flags)
  support.need_program("rustc")
  return support.workload("probed/panicking.rs", (flags or "-O") .. " -g", "rustc")
end

local built_go = {}

function probes.go(flags)
  support.need_program("go")
  flags = flags or ""
  if not built_go[flags] then
    local program = support.folder() .. "/growing"
    support.must(("go build %s -o %s %s"):format(flags, support.quote(program),
      support.quote(support.root .. "/tests/workloads/probed/growing.go")), { env = { GOCACHE = GO_CACHE } })
    built_go[flags] = program
  end
  return built_go[flags]
end

-- The fields of each sample of some events, as a hook gets them from a recording; then the recorder's result.
function probes.fields(events, command, options)
  local data, words = support.path("probed.data"), { "record" }
  for _, word in ipairs({ "-o", data, unpack(events) }) do words[#words + 1] = word end
  for _, word in ipairs({ "--", unpack(command) }) do words[#words + 1] = word end
  local recorded = support.ok(words, options)
  local dump = scripts.file([[
    script:on("*", function(s)
      local own = {}
      for name, value in pairs(s.fields) do
        if not name:find("^common_") and not name:find("^__") then
          own[name] = type(value) == "cdata" and tostring(value) or value
        end
      end
      print(require("cjson").encode(own))
    end)]])
  local read, all = support.ok({ "script", "-s", dump, "-i", data }), {}
  for line in read.stdout:gmatch("[^\n]+") do all[#all + 1] = cjson.decode(line) end
  return all, { data = data, recorded = recorded.stderr, read = read.stderr }
end

function probes.need_bpf()
  support.need_uprobes()
  if not require("xperf.core.system").status("/sys/kernel/btf/vmlinux") then support.skip("needs a kernel with BTF") end
end

return probes
