-- Runs an example on the Redis at SPEC_URL, since `testing.start` needs Unix.
local url = os.getenv("SPEC_URL")
local testing = require("shield.leaderboard.testing")
assert(select(2, pcall(testing.start)):find("needs Unix"))

require("shield.leaderboard.proxy").testing_urls[url] = true
function testing.start()
  return { url = url, stop = function() end }
end
dofile((...))
