-- Puts `id` at `key`, in place of `old` if that is set. Adding comes first, so that the ZSET is never empty in
-- between and keeps its expiry.
if packed then
  call("ZADD", RANKS, key, id)
else
  call("ZADD", RANKS, "0", key .. id)
  if old then call("ZREM", RANKS, old .. id) end
  call("HSET", POSITIONS, id, key)
end
if dense then
  add_level(key)
  if old then forget_level(old) end
end
