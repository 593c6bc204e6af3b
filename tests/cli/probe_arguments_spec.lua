-- What probes fetch. The expected values are those that the programs in tests/workloads/probed pass.
local probes = require("support.probes")
local scripts = require("support.scripts")
local support = require("support")

local function on(kind, program, text)
  return ("%s:%s:%s"):format(kind, program, text)
end

describe("a probe's arguments", function()
  before_each(probes.need_bpf)

  for _, flags in ipairs({ "-O2", "-O0" }) do
    it("are found by name in C that is built with " .. flags, function()
      local program = probes.c(flags)
      local found, said = probes.fields({
        "-e", on("uprobe", program, "open_table(name=name,rows=table->rows,level=table->level,up=table->parent->name,"
          .. "tag=table->tag,width=table->widths[1],high=range.high,step=step,last=seventh)"),
        "-e", on("uretprobe", program, "open_table(result=retval)"),
      }, { program, "tables" })
      for _, fields in ipairs(found) do fields.frame = nil end
      assert.same({
        { name = "first", rows = 42, level = 17, up = "root", tag = "tagged", width = -2, high = -4, step = -5,
          last = 8 },
        { result = -42 },
        { name = "across pages", rows = 1, level = 0, tag = "", width = 0, high = -4, step = -5, last = 8 },
        { result = -1 },
        { high = -4, step = -5, last = 8 },
        { result = 0 },
      }, found)
      assert.matches("open_table: 7 values could not be read", said.recorded)
      assert.matches("open_table: 7 values could not be read", said.read)
    end)
  end

  it("are found by number, register and offset", function()
    local program = probes.c()
    local register = jit.arch == "x64" and "%cl" or "%w3"
    local found = probes.fields({ "-e", on("uprobe", program, "open_table(name=arg1:string,start=arg1:string(3),"
      .. "rows=*(arg2+8):s32,owner=*arg2:string,step=arg4:s8,byte=" .. register .. ":u8,last=arg7)") },
        { program, "tables" })
    assert.same({ name = "first", start = "fir", rows = 42, owner = "users", step = -5, byte = 251, last = 8 },
      found[1])
  end)

  it("hold C++'s strings, bases and references", function()
    local program = probes.cxx("-O0")
    local found = probes.fields({ "-e", on("uprobe", program, "shop::Order::total(who=this->customer,price=this->price,"
      .. "note=note,code=code,count=other.count)") }, { program })
    assert.same({ { who = "a name that is too long to lie in place", price = 250, note = "gift", code = "XYZ",
      count = 3 } },
      found)
  end)

  it("hold Rust's strings and members", function()
    local program = probes.rust("")
    local found = probes.fields({ "-e", on("uprobe", program, "panicking::total(code=code,first=arg1:string,"
      .. "who=order.customer,count=order.count,price=price)") }, { program })
    assert.same({ { code = "XYZ", first = "XYZ", who = "Ada", count = 3, price = 250 } }, found)
  end)

  it("hold Go's strings, members and results", function()
    local program = probes.go()
    local found = probes.fields({
      "-e", on("uprobe", program, "main.(*Order).Total(code=code,second=arg2:string,who=order.customer,price=price)"),
      "-e", on("uretprobe", program, "main.(*Order).Total(sum=retval,label=label)"),
    }, { program })
    assert.equal(found[1].frame, found[2].frame)
    found[1].frame, found[2].frame = nil, nil
    assert.same({ { code = "XYZ", second = "XYZ", who = "Ada", price = 250 }, { sum = 750, label = "XY" } }, found)
  end)

  it("give the value that a tail call returns", function()
    local program = probes.c()
    assert.same({ { result = 2 }, { result = 4 }, { result = 6 }, { result = 8 } },
      (probes.fields({ "-e", on("uretprobe", program, "delegate(result=retval)") },
        { program, "doubled", "delegate" })))
  end)

  for _, env in ipairs({ {}, { XPERF_BPF = "off" } }) do
    it("come from each place of a USDT probe with a semaphore" .. (next(env) and ", without BPF" or ""), function()
      local program = probes.c()
      local found = probes.fields({ "-e", on("usdt", program, "shop:request(arg2=arg2:string)") }, { program, "serve" },
        { env = env })
      assert.same({
        { arg1 = 0, arg2 = "even", arg3 = 9 }, { arg1 = -1, arg2 = "odd", arg3 = 7 },
        { arg1 = -2, arg2 = "even", arg3 = 9 }, { arg1 = -3, arg2 = "odd", arg3 = 7 },
      }, found)
    end)
  end

  it("come from a library by its short name", function()
    local found = probes.fields({ "-e", "uprobe:libc:usleep(time=arg1:u32)" }, { probes.c(), "doubled" })
    assert.same({ { time = 3000 }, { time = 3000 }, { time = 3000 } }, found)
  end)

  it("hold a system call's strings, beside its own fields", function()
    local found = probes.fields({ "-e", "syscalls:sys_enter_execve(path=filename:string,argv=argv:string[])" },
      { "env", "/bin/true", "two words", "", ("x"):rep(4000) })
    assert.same({ "/bin/true", { "/bin/true", "two words", "", ("x"):rep(4000) } }, { found[1].path, found[1].argv })
    assert.is_number(found[1].envp)
  end)

  it("name a descriptor's file", function()
    local found = probes.fields({ "-e", "syscalls:sys_enter_read(file=fd:file)", "--filter", 'file ~ "/etc/p*"' },
      { "head", "-c", "1", "/etc/passwd" })
    assert.same({ "/etc/passwd", 1 }, { found[1].file, found[1].count })
  end)

  it("are filtered", function()
    local program = probes.c()
    local function kept(filter)
      local numbers = {}
      for i, fields in ipairs((probes.fields({ "-e", on("usdt", program, "request(text=arg2:string)"), "--filter",
        filter },
        { program, "serve" }))) do numbers[i] = fields.arg1 end
      return numbers
    end
    assert.same({ 0, -3 }, kept('text ~ "*d?" && arg1 < -1 || !(arg1 != 0)'))
    assert.same({ -2 }, kept('text == even && arg1 & 2'))
    local counted = support.ok({ "stat", "-x", ",", "-e", on("usdt", program, "request(text=arg2:string)"), "--filter",
      'text ~ "[a-f]v*"', program, "serve" })
    assert.matches("^2,", counted.stderr)
  end)

  it("are the same to hooks live and from the recording that they ask for", function()
    local program = probes.c()
    local script = scripts.file(([[
      script:on(%q, { args = { name = "arg1:string", rows = "table->rows" } }, function(s)
        print(s.fields.name, s.fields.rows)
      end)]])
      :format(on("uprobe", program, "open_table")))
    local expected, folder = "first\t42\nacross pages\t1\nnil\tnil\n", support.folder()
    local live = support.ok({ "script", "-s", script, "--", program, "tables" })
    local advice = support.ok({ "script", "-s", script, "--help" }).stdout:match("xperf (record [^\n]*)COMMAND")
    support.must(("%s %s %s tables"):format(support.quote(support.program), advice, program), { cwd = folder })
    local read = support.ok({ "script", "-s", script }, { cwd = folder })
    assert.same({ expected, expected }, { live.stdout, read.stdout })
    assert.equal(live.stderr, read.stderr)
    assert.matches("2 values could not be read", live.stderr)
  end)

  it("are text, keys and sampled operands", function()
    local program = probes.c()
    local event = on("uprobe", program, "open_table(name=name,rows=table->rows)")
    local _, said = probes.fields({ "-e", event }, { program, "tables" })
    local lines = support.lines(support.ok({ "script", "-F", "trace", "-i", said.data }).stdout)
    assert.same({ 'name="first" rows=42', 'name="across pages" rows=1', "name=nil rows=nil" }, lines)
    for _, perf in ipairs(support.perfs()) do
      assert.matches('name="first" rows=42', support.must({ perf, "script", "-i", said.data }).stdout)
    end
    local rows = support.json({ "report", "-i", said.data, "-s", "name,rows" }).tables[1].rows
    assert.equal(3, #rows)
    scripts.row(rows, { name = "first", rows = 42 })
    scripts.row(rows, { name = "[unreadable]", rows = "[unreadable]" })
    local whole =
      require("xperf").query(said.data, { group_by = { "comm" }, columns = { "fields.rows.mean", "fields.rows.min" } })
    assert.same({ 21.5, 1 }, { whole:row(1)["fields.rows.mean"], whole:row(1)["fields.rows.min"] })
    local metric = support.file("rows.yaml",
      ("rows:\n  formula: most\n  events:\n    most: { event: '%s', field: rows, stat: mean }\n")
      :format(event))
    assert.matches("21%.5", support.ok({ "stat", "-M", metric, program, "tables" }).stderr)
  end)

  it("are listed for USDT probes", function()
    local program = probes.c()
    assert.same({ { event = on("usdt", program, "shop:request"),
      about = "arg1:s32, arg2:u64, arg3:s32; has a semaphore" } },
      support.json({ "list", "usdt:" .. program }).tables[1].rows)
  end)

  it("are checked by `check`", function()
    local script = scripts.file(('script:on(%q, { args = { a = "table->rwos" } }, print)')
      :format(on("uprobe", probes.c(), "open_table")))
    assert.matches("hook.lua:2: .*did you mean 'rows'", support.xperf({ "check", script }).stderr)
  end)

  it("are refused with the nearest right name, before the command runs", function()
    local program, mark = probes.c(), support.path("ran")
    for event, message in pairs({
      [on("uprobe", program, "open_tabel")] = "did you mean 'open_table'",
      [on("uprobe", program, "open_table(a=tabel)")] = "did you mean 'table'",
      [on("uprobe", program, "open_table(a=table->rwos)")] = "did you mean 'rows'",
      [on("uprobe", program, "open_table(a=arg1:strng)")] = "did you mean 'string'",
      [on("uprobe", program, "open_table(a=range)")] = "name one of its members: low, high",
      [on("uprobe", program, "open_table(a=scale)")] = "floating%-point",
      [on("uprobe", program, "open_table(a=retval)")] = "known at a return probe",
      [on("uretprobe", program, "open_table(a=arg1)")] = "fetch them at its entry",
      [on("usdt", program, "shop:requets")] = "did you mean 'shop:request'",
      [on("usdt", program, "request(a=arg4)")] = "did you mean 'arg1'",
      ["uprobe:libcx:malloc"] = "did you mean 'lib",
      ["syscalls:sys_enter_openat(a=filname:string)"] = "did you mean 'filename'",
      ["kprobe:vfs_raed"] = "did you mean 'vfs_read'",
    }) do
      local result = support.xperf({ "record", "-o", "/dev/null", "-e", event, "touch", mark })
      assert.matches(message, result.stderr)
      assert.equal(1, result.status)
    end
    assert.is_nil(io.open(mark))
  end)
end)
