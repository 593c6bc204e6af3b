-- Folded stacks: the frames from the outermost, between semicolons, then a space and the weight.
return require("xperf").format {
  about = "Folded stacks, for flame graph tools",
  stacks = {
    default_key = "comm",
    -- Readers take a number after a space at the end of a stack for a second weight.
    spell = function(name) return (name:gsub(";", ":"):gsub(" ([%d.]+)$", "_%1")) end,
  },
  write = function(document, out) document.profiles[1]:write_folded(out) end,
}
