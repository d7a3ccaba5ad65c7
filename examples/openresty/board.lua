local json = require("cjson")
local open = require("shield.leaderboard.resty")

local board = {}
local lb

local function respond(ok, result)
  if not ok then
    ngx.status = (result.code == "invalid_args" or result.code == "out_of_range") and 400 or 503
    result = { error = result.code }
  end
  ngx.say(json.encode(result))
end

-- Runs in the master. Each worker inherits the proxy, and opens its own connections.
function board.init()
  lb = assert(open("leaderboard.default"))
  local ok, err = lb:create_board("web", { operator = "add" })
  -- If Redis is down, the definition is remembered and stored with the first write.
  if not ok then ngx.log(ngx.WARN, tostring(err)) end
end

function board.score()
  local args = ngx.req.get_uri_args()
  respond(lb:set_entry("web", args.player, { score = tonumber(args.points) }, { with_rank = true }))
end

function board.top() respond(lb:top_n("web", 10)) end

return board
