-- Reads neighbouring entries of one ranking of one partition.
--
-- args   limit, cap, and the anchor: "index" with index, "player" with id, or "after" or "before" with the
--        id and key of an entry and whether the gap is past it
-- reply  the first row's index, the ranks above it, the rows, and the data of the first so many rows or of none;
--        then perhaps the same for profiles; and in a league's group that is fixed, each row's result
local keys = require("keys")
local kind = require("kind")
local listing = require("listing")

local ranking = keys.ranking(1)
local first, count = listing.find(ranking)
return listing.read(ranking, first, count, kind.has_data)
