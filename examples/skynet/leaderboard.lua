-- A skynet service that keeps a board. While a call waits for Redis, the service goes on with other messages.
local skynet = require("skynet")
local open = require("shield.leaderboard.skynet")

skynet.start(function()
  local lb = assert(open("leaderboard.default"))
  local created, err = lb:create_board("kills", { operator = "add" })
  if not created then skynet.error("leaderboard: " .. err) end

  local commands = {}
  function commands.add(player, kills) return lb:set_entry("kills", player, { score = kills }) end
  function commands.top(n) return lb:top_n("kills", n) end
  -- For results that nobody waits for: queued, and retried through an outage.
  function commands.post(player, kills) return (lb.async:set_entry("kills", player, { score = kills })) end
  function commands.stop()
    skynet.fork(function()
      lb:flush()
      skynet.exit()
    end)
  end

  skynet.dispatch("lua", function(_, _, command, ...) skynet.retpack(commands[command](...)) end)
end)
