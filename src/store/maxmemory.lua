-- Past `maxmemory`, Redis refuses a script's first write if that may take memory, and none after it.
local keys = require("keys")

local maxmemory = {}

---Lets a script that frees memory go on, though it must store a little first. No field has this name.
function maxmemory.allow_writes() redis.call("HDEL", keys.state, "") end

return maxmemory
