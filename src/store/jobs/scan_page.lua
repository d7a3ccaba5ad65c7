-- Reads the next page of a collection.
--
-- args   its scan_command and size_command, the place, and about how many members to give
-- reply  as from `scan.next`
local args = require("args")
local keys = require("keys")
local scan = require("scan")

local size = redis.call(args.size_command, keys.scanned)
return { scan.next(args.scan_command, keys.scanned, size, args.place, args.count) }
