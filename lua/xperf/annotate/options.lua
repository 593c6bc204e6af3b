---How code is shown: the options that `annotate` shares with the commands that have the browser.
---@type xperf.Option[]
return {
  { name = "source", default = true, about = "Annotate with source lines; on unless --no-source" },
  { name = "asm-raw", about = "Annotate with the bytes of each instruction" },
  { name = "disassembler-style", short = "M", value = "STYLE", choices = { "att", "intel" }, about = "x86 syntax" },
  { name = "prefix", value = "DIR", complete = "folder", about = "Look for source files under this folder" },
  { name = "prefix-strip", value = "N", type = "count", needs = "prefix",
    about = "With --prefix, drop N folders from their paths" },
  { name = "percent-type", value = "TYPE", choices = { "local-period", "global-period", "local-hits", "global-hits" },
    about = "Whether an instruction's share is of its function or of all, by period or by samples" },
}
