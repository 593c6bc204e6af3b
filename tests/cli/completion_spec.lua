local support = require("support")

local SHELLS = support.root .. "/lua/xperf/packaging/shells"
local folder = support.folder({ ["some.data"] = "", ["site/budgets/nightly.yaml"] = "", ["site/metrics/m.yaml"] =
  "site_ratio: { formula: 1 }" })

-- Each prints what its shell offers for the end of the command line in LINE.
local DRIVERS = {
  bash = { "bash", "-c", [[
    source /usr/share/bash-completion/bash_completion; source "$SHELLS/xperf.bash"
    COMP_LINE=$LINE COMP_POINT=${#LINE}
    read -ra COMP_WORDS <<<"${LINE//=/ = }"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _xperf; printf '%s\n' "${COMPREPLY[@]}"]] },
  fish = { "fish", "--no-config", "-c", 'source $SHELLS/xperf.fish; complete -C "$LINE"' },
  -- zsh completes only on a terminal: press Tab there, then have the line printed.
  zsh = { "zsh", "-fc", [[
    zmodload zsh/zpty; zpty shell zsh -fi
    zpty -w shell 'fpath=($SHELLS $fpath); autoload compinit; compinit -u -d ~/.zcompdump; echo READY$?'
    zpty -r shell output '*READY0*'
    zpty -w shell "$LINE"$'\t\C-aprint -r BEGIN$? \C-e END$?'
    zpty -r shell output '*END0*'; zpty -d shell
    print -r -- ${${output##*BEGIN0 }% END0*}]] },
}

for shell, driver in pairs(DRIVERS) do
  describe("completion in " .. shell, function()
    for line, expected in pairs({
      ["xperf comp"] = "compare",
      ["xperf compare --warm"] = "--warmup",
      ["xperf compare --format=mark"] = "markdown",
      ["xperf compare --budget nigh"] = "nightly",
      ["xperf compare -e task-clock,context-sw"] = "task-clock,context-switches",
      ["xperf compare -M site_r"] = "site_ratio",
      ["xperf report -s pool,mispr"] = "pool,mispredict",
      ["xperf record -go so"] = "some.data",
      ["xperf record --output=so"] = "some.data",
    }) do
      it(line, function()
        support.need_program(shell)
        local offered = support.must(driver, { cwd = folder, env = {
          LINE = line, SHELLS = SHELLS, XPERF_PATH = folder .. "/site", TERM = "xterm",
          PATH = support.program:match("^(.*)/") .. ":" .. os.getenv("PATH"),
        } }).stdout
        assert.equal(expected, offered:gsub("\t[^\n]*", ""):match("^[^\n]-([^%s=]+)%s*$"), offered)
      end)
    end
  end)
end
