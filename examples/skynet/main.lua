local skynet = require("skynet")
require("skynet.manager")

skynet.start(function()
  local board = skynet.newservice("leaderboard")
  for player = 1, 20 do
    skynet.call(board, "lua", "add", "hero" .. player, player * 7 % 11)
  end
  local ok, top = skynet.call(board, "lua", "top", 3)
  if not ok then skynet.error(top.message) end
  for _, entry in ipairs(ok and top or {}) do
    print(entry.rank, entry.player_id, entry.fields.score)
  end
  skynet.call(board, "lua", "stop")
  skynet.abort()
end)
