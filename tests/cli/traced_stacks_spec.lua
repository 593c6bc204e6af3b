-- `-g` at tracepoints and probes, where one BPF program copies the stacks of all the target's tasks.
local recorder = require("support.recorder")
local support = require("support")
local symbols = require("support.symbols")

describe("stacks stay whole after one of the target's tasks has ended, at", function()
  for name, event in pairs({ ["a tracepoint"] = "syscalls:sys_enter_exit_group", ["a probe"] = "uprobe:./t:main" }) do
    it(name, function()
      support.need_tracepoints()
      support.need_uprobes()
      local scene = recorder.must(("cp %s t; $X record -g -e %s -- sh -c './t spin 1; ./t spin 1; exec ./t spin 1'")
        :format(support.workload("changing.c", "-O1 -g -DNAME=alpha "), event))
      local samples = symbols.read(scene.data)
      assert.equal(3, #samples)
      for _, sample in ipairs(samples) do
        assert.is_false(sample.stack.cut)
        assert.matches("^_start;", tostring(sample.stack))
      end
    end)
  end
end)
