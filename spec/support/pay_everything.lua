-- Ends and pays every board. Returns the grant ids by what they are for.
local must = require("spec.support").must

return function(lb)
  local ids = {}
  for _, name in ipairs(must(lb:list_boards())) do
    local has_snapshots = must(lb:describe_board(name)).definition.snapshots
    local is_closed, refusal = lb:close_board(name)
    assert(is_closed or refusal.message:find("is merged into"), refusal)
    for _, kind in ipairs({ "period", has_snapshots and "snapshot" }) do
      must(lb:settle(name, function(entries, about)
        for _, entry in ipairs(entries) do
          local debt = table.concat({ name, kind, about.id, about.scope or "", entry.player_id }, "|")
          ids[debt:gsub("[%c\128-\255]", function(byte) return "\\" .. byte:byte() end)] = entry.grant_id
        end
      end, { snapshots = kind == "snapshot" }))
    end
  end
  return ids
end
