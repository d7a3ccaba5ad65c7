-- Takes some players' entries out of one ranking of a generation that nobody else uses yet.
--
-- reply  1, or nil if the generation is no longer the caller's
local args = require("args")
local entries = require("entries")
local keys = require("keys")
local linker = require("linker")

linker.write()

local ranking = keys.ranking(1)
for _, id in ipairs(args.ids) do
  entries.remove(ranking, id)
end
return 1
