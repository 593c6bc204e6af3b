---Names of system calls and of error numbers, which depend on the recording's architecture.
local engine = require("xperf.core.reading")
local fail = require("xperf.fail")
local ffi = require("ffi")
local maps = require("xperf.maps")
local C = engine.C

ffi.cdef([[
  uint32_t seccomp_arch_resolve_name(const char *name);
  char *seccomp_syscall_resolve_num_arch(uint32_t arch, int number);
  int seccomp_syscall_resolve_name(const char *name);
  const char *strerrorname_np(int code);
]])

local syscalls = {}

-- Where libseccomp's name is not `uname -m`.
local ARCHITECTURES = { ["^i%d86$"] = "x86", ["^armv"] = "arm", ["^arm64$"] = "aarch64" }
-- What a 64-bit kernel's 32-bit programs are.
local NARROW = { x86_64 = "x86", aarch64 = "arm", arm64 = "arm", s390x = "s390", ppc64 = "ppc" }
-- These number their errors in their own way; the C library here knows only the common one.
local OWN_ERRORS = { "^alpha", "^mips", "^parisc", "^sparc" }
local LAST_UNIVERSAL_ERROR = 34
-- Programs never see these, but tracepoints do.
local KERNEL_ERRORS = {
  [512] = "ERESTARTSYS", [513] = "ERESTARTNOINTR", [514] = "ERESTARTNOHAND", [515] = "ENOIOCTLCMD",
  [516] = "ERESTART_RESTARTBLOCK", [524] = "ENOTSUPP",
}
local LARGEST_NUMBER, LAST_ORDINARY_CALL, NO_SUCH_CALL = 2 ^ 20, 600, -1

local seccomp

---@return any
local function library()
  if not seccomp then
    local found, loaded = pcall(ffi.load, "libseccomp.so.2")
    seccomp = found and loaded or fail("system call names need libseccomp; install libseccomp2")
  end
  return seccomp
end

---@param look_up fun(number: integer): string?
---@return fun(number: any): string?
local function remembering(look_up)
  local names = {}
  return function(number)
    local name = names[number]
    if name == nil and type(number) == "number" and math.abs(number) < LARGEST_NUMBER then
      name = look_up(number) or false
      names[number] = name
    end
    return name or nil
  end
end

---@param arch string The recording's `uname -m`.
---@return fun(number: any): string? name_of Gives nil for a number that it does not know.
local function call_names(arch)
  for pattern, name in pairs(ARCHITECTURES) do arch = arch:find(pattern) and name or arch end
  return remembering(function(number)
    local token = library().seccomp_arch_resolve_name(arch)
    if token == 0 or number < 0 then return nil end -- 0 would mean this machine's
    return engine.string(ffi.gc(library().seccomp_syscall_resolve_num_arch(token, number), C.xp_free))
  end)
end

---@param arch string The recording's `uname -m`.
---@return fun(number: any, is_32_bit: boolean?): string name_of Such as "openat", or "syscall_999".
function syscalls.namer(arch)
  local native, narrow = call_names(arch), call_names(NARROW[arch] or arch)
  return function(number, is_32_bit) return (is_32_bit and narrow or native)(number) or "syscall_" .. number end
end

---By architecture and then by name. libseccomp's own search gives no number for a call that socketcall can also make.
local NUMBERS = maps.memo(function(arch)
  local name_of, by_name = syscalls.namer(arch), {}
  for _, is_32_bit in ipairs({ false, true }) do
    for number = 0, LAST_ORDINARY_CALL do
      local name = name_of(number, is_32_bit)
      by_name[name] = by_name[name] or {}
      table.insert(by_name[name], { number = number, is_32_bit = is_32_bit })
    end
  end
  return by_name
end)

---@param arch string
---@param name string
---@return {number: integer, is_32_bit: boolean}[]? numbers None for a call that only other architectures have.
---@return string? problem
function syscalls.numbers_of(arch, name)
  local known = NUMBERS[arch]
  if known[name] or library().seccomp_syscall_resolve_name(name) ~= NO_SUCH_CALL then return known[name] or {} end
  return nil, require("xperf.suggest").unknown("system call", name, known)
end

---@param arch string The recording's `uname -m`.
---@return fun(code: any): string? name_of Gives "ENOENT" for 2 and for -2, and nil for what is no error.
function syscalls.error_names(arch)
  local last_known = math.huge
  for _, pattern in ipairs(OWN_ERRORS) do last_known = arch:find(pattern) and LAST_UNIVERSAL_ERROR or last_known end
  return remembering(function(code)
    code = math.abs(code)
    return KERNEL_ERRORS[code] or code > 0 and code <= last_known and engine.string(C.strerrorname_np(code)) or nil
  end)
end

return syscalls
