-- Builds small binaries, and reads names and stacks back through a session.
local engine = require("xperf.core.engine")
local perfdata = require("support.perfdata")
local session = require("xperf.core.session")
local support = require("support")

local symbols = {}

symbols.compilers = { "gcc", "clang" }

-- Runs a shell command in a new folder of `files`, and returns the folder.
function symbols.build(files, command)
  local folder = support.folder(files)
  support.must(command, { cwd = folder })
  return folder
end

function symbols.output(command, folder)
  return support.must(command, { cwd = folder }).stdout
end

-- Every sample as { frame, stack }, and the session's notes by kind.
function symbols.read(path, options)
  local opened = session.open(path, options)
  local batch, samples, notes = engine.new("xp_batch"), {}, {}
  repeat
    engine.C.xp_session_next(opened.handle, batch)
    for i = 0, batch.count - 1 do
      local row = batch.rows + i
      samples[#samples + 1] = {
        frame = opened.frames[row.location], stack = opened.stacks[engine.C.xp_session_stack_of(opened.handle, row)],
      }
    end
  until batch.ended
  for _, note in ipairs(require("xperf.samples.quality")(opened)) do notes[note.kind] = note.message end
  return samples, notes
end

function symbols.build_id(binary)
  return symbols.output({ "readelf", "-n", binary }):match("Build ID: (%x+)")
end

-- The defined symbols, as nm has them: a list of { name, address, size }, also indexed by name.
function symbols.listed(binary)
  local list = {}
  for address, size, name in symbols.output({ "nm", "-S", binary }):gmatch("(%x+) (%x+) [tTwW] ([^\n]+)") do
    list[#list + 1] = { name = name, address = tonumber(address, 16), size = tonumber(size, 16) }
    list[name] = list[#list]
  end
  return list
end

-- The record of a binary's code being mapped, as a loader would map it, and how far that moved it.
function symbols.mapping(binary)
  local headers = symbols.output({ "readelf", "-lnW", binary })
  local offset, address, size = headers:match("LOAD +0x(%x+) 0x(%x+) 0x%x+ 0x(%x+) 0x%x+ [R ][W ]E")
  offset, address, size = tonumber(offset, 16), tonumber(address, 16), tonumber(size, 16)
  local shift, slack = headers:find("file type is DYN") and 0x50000000 or 0, offset % 4096
  return {
    "mmap2", start = shift + address - slack, size = size + slack, offset = offset - slack, path = binary,
    build_id = headers:match("Build ID: (%x+)"),
  }, shift
end

-- A made-up recording with one sample at each link address of a binary.
function symbols.sampled(binary, addresses)
  local mapping, shift = symbols.mapping(binary)
  local description = { mapping }
  for i, address in ipairs(addresses) do description[i + 1] = { "sample", ip = shift + address } end
  return perfdata.write(support.path("perf.data"), description)
end

-- The function that each sample fell in.
function symbols.names(path, options)
  local names = {}
  for i, sample in ipairs((symbols.read(path, options))) do names[i] = sample.frame.sym.name end
  return names
end

-- Records a command's user code with xperf, or with `recorder`. Returns the file and the command's output.
function symbols.record(flags, command, options)
  support.need_events()
  options = options or {}
  local path = support.path("perf.data")
  -- Without the first perf waits a second before it exits; without the second some kernels refuse an ordinary user.
  if options.recorder then flags = flags .. " --no-bpf-event --user-callchains" end
  local line = ("%s record -q -e cpu-clock:u -F 2000 -m 1024 %s -o %s -- %s")
    :format(support.quote(options.recorder or support.program), flags, support.quote(path), command)
  return path, support.must(line, options).stdout
end

-- The samples whose stack, written root first between semicolons, matches a pattern.
function symbols.matching(samples, pattern)
  local found = {}
  for _, sample in ipairs(samples) do
    if tostring(sample.stack):find(pattern) then found[#found + 1] = sample end
  end
  return found
end

return symbols
