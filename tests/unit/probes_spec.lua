-- Where a probe on a function's name goes.
local files = require("xperf.probe.files")
local symbols = require("support.symbols")

local function offset_of(path, name)
  return files.function_offset(files.find(path, {}), name)
end

describe("a function's name", function()
  local library, listed

  -- In a library, a function's file offset is its address.
  lazy_setup(function()
    library = symbols.build({
      ["a.c"] = [[
        static __attribute__((used)) void helper(void) {}
        void old(void) {}
        void new(void) {}
        __asm__(".symver old, versioned@V1; .symver new, versioned@@V2");
        static void *choose(void) { return new; }
        void chosen(void) __attribute__((ifunc("choose")));]],
      ["b.c"] = "static __attribute__((used)) void helper(void) {}",
      ["c.cc"] = [[
        static void piece() __asm__("_ZN1n5splitEv.cold") __attribute__((used));
        static void piece() {}
        namespace n { void split() {} void overloaded(int) {} void overloaded(double) {} }]],
      versions = "V1 {}; V2 {};",
    }, "gcc -shared -fPIC a.c b.c c.cc -Wl,--version-script,versions -o lib.so && strip lib.so -o stripped.so")
      .. "/lib.so"
    listed = symbols.listed(library)
  end)

  local function refusal(name)
    local ok, message = pcall(offset_of, library, name)
    assert.is_false(ok)
    return message
  end

  it("means its entry, in its default version, with or without a full table of symbols", function()
    for _, path in ipairs({ library, (library:gsub("lib%.so$", "stripped.so")) }) do
      assert.equal(listed._ZN1n5splitEv.address, offset_of(path, "n::split"))
      assert.equal(listed.new.address, offset_of(path, "versioned"))
    end
  end)

  it("is refused if several functions have it, with the offset of each", function()
    assert.matches(("2 functions.*0x%x  helper in b.c$"):format(listed.helper.address), refusal("helper"))
    assert.matches(("0x%x  n::overloaded(double)"):format(listed._ZN1n10overloadedEd.address),
      refusal("n::overloaded"), 1, true)
  end)

  it("is refused if it only chooses another", function()
    assert.matches("only chooses an implementation", refusal("chosen"))
  end)
end)
