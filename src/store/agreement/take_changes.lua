-- Takes some members out of a partition's change log.
--
-- args   as its epoch the mark that the partition must have, how many to take, and the field that counts the steps
-- reply  nil if it has lost the mark; else how many are left, and the members
local args = require("args")
local keys = require("keys")
local linker = require("linker")

linker.write()
local members = redis.call("SPOP", keys.changed, args.limit)
return { redis.call("SCARD", keys.changed), members }
