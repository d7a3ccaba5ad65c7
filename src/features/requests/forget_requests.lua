-- Forgets some of a partition's request ids that have lapsed.
--
-- args   lapsed_by_ms, which Redis's own clock may lower, and the most to forget
-- reply  how many have gone
local args = require("args")
local clock = require("clock")
local keys = require("keys")
local linker = require("linker")

linker.write(true)
local lapsed_by_ms = string.format("%d", math.min(args.lapsed_by_ms, math.floor(clock.now_us() / 1000)))
local count = math.min(redis.call("ZCOUNT", keys.requests, "-inf", lapsed_by_ms), args.most)
return count > 0 and redis.call("ZREMRANGEBYRANK", keys.requests, 0, count - 1) or 0
