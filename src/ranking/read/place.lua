-- One player's place in a wide ranking, as ZRANK gives it in a packed one.
--
-- reply  nil, or how many entries are placed before the player
local args = require("args")
local keys = require("keys")
local layout = require("layout")
local standing = require("standing")

local ranking = keys.ranking(1)
local key = layout.find(ranking, args.id)
return key and standing.index(ranking, args.id, key)
