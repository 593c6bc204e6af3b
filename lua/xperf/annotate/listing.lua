---A function's instructions, each with its place in the source.
local code = require("xperf.core.code")
local maps = require("xperf.maps")
local system = require("xperf.core.system")

local listing = {}

local CURES = {
  kernel = "name the kernel's image with --vmlinux",
  jit = "have the runtime write a jitdump, as node --perf-prof does",
  module = "xperf does not disassemble kernel modules",
  bpf = "xperf does not disassemble BPF programs",
}

---@class xperf.ListingNote: xperf.Note
---@field topic? string One note on it says what to do about all.

---It outlasts the session's symbols.
---@class xperf.Listing: xperf.Instructions
---@field notes xperf.ListingNote[]
---@field has_code boolean
---@field package machine xperf.Code
---@field package has_addresses boolean
---@field package files table<string, xperf.SourceFile|false>
local Listing = {}
Listing.__index = Listing

---@param i integer
---@return string?
function Listing:address(i)
  return self.has_addresses and self.machine:address(self.offset[i]) or nil
end

---@param i integer
---@return string? hexadecimal
function Listing:bytes(i)
  if not self.has_code then return nil end
  local bytes = self.machine.bytes --[[@as string]]
  local first, last = self.offset[i] + 1, self.offset[i + 1] or #bytes
  return ("%02x"):rep(last - first + 1, " "):format(bytes:byte(first, last))
end

---@param i integer
---@return string?
function Listing:source(i)
  local file = self.files[self.file[i] or false]
  return file and file[self.line[i]] or nil
end

---@param offset? integer
---@return integer? # Where the instruction there jumps to.
function Listing:target_at(offset)
  for i, target in pairs(self.target) do
    if self.offset[i] == offset then return target end
  end
end

---@param path string
---@param file? xperf.SourceFile
---@param dso xperf.Dso
---@return xperf.ListingNote?
local function source_note(path, file, dso)
  if not file then
    return { kind = "source", topic = "missing",
      message = path .. " was not found; say where the sources are with --prefix and --prefix-strip" }
  end
  local built = dso.kind == "file" and system.status(dso.path)
  return built and file.modified > built.modified
    and { kind = "source", message = ("%s is newer than %s, so it may not match"):format(path, dso.name) } or nil
end

---@param list xperf.Listing
---@param dso xperf.Dso
---@param read_source fun(path: string): xperf.SourceFile?
local function add_files(list, dso, read_source)
  for i = 1, list.count do
    local path = list.file[i]
    if path and list.files[path] == nil then
      local file = read_source(path)
      list.files[path], list.notes[#list.notes + 1] = file or false, source_note(path, file, dso)
    end
  end
end

---@param cost xperf.FunctionCost
---@param options table<string, any> The command's.
---@return xperf.Code
---@return string? problem Why there are no instructions.
local function load_code(cost, options)
  local machine, dso = code.of(cost.sym), cost.sym.dso
  return machine, machine:load(cost.session.arch, options.disassembler_style == "intel")
    or not machine.bytes and (CURES[dso.kind] or dso.problem or "the recorded binary is not here; see --symfs") or nil
end

---Where the code cannot be had, a listing holds only the sampled addresses.
---@param options table<string, any> The command's.
---@return fun(cost: xperf.FunctionCost): xperf.Listing
function listing.reader(options)
  local read_source = (options.source ~= false or options.print_line) and require("xperf.annotate.sources")(options)
  return function(cost)
    local dso, machine, problem = cost.sym.dso, load_code(cost, options)
    local list = machine:instructions(maps.sorted_keys(cost.at), read_source and true or false) --[[@as xperf.Listing]]
    list.machine, list.has_code, list.files = machine, not problem, {}
    list.has_addresses = not (machine.bytes and dso.kind == "jit") -- a jitdump's offsets are none
    list.notes = { problem and { kind = "code", message = ("no instructions for %s: %s"):format(dso.name, problem) } }
    if read_source then add_files(list, dso, read_source) end
    return setmetatable(list, Listing)
  end
end

return listing
