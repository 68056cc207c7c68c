-- One operation on one namespace. Redis runs it whole, so replicas never see half of one.
--
--   KEYS[1]            a sorted set of the namespace's keys, for listing
--   KEYS[1]:expiries   a sorted set of those that expire, by when
--   KEYS[1]:sizes      a hash of what each counts for. The field '', which is no key, has the sum.
--   KEYS[1]:key:KEY    the key's entry, which Redis itself expires: a line with a version, a line with
--                      the metadata, and the value
local names, expiries, sizes = KEYS[1], KEYS[1] .. ':expiries', KEYS[1] .. ':sizes'
local now = tonumber(redis.call('TIME')[1])
-- What Redis takes for a key, beside the bytes of its name and its entry.
local OVERHEAD = 512
local MAX_HEAD = 1100

local function entryOf(key)
  return names .. ':key:' .. key
end

local function sizeOf(key)
  return tonumber(redis.call('HGET', sizes, key)) or 0
end

local function remove(key)
  local size = sizeOf(key)
  if size == 0 then return end
  redis.call('UNLINK', entryOf(key))
  redis.call('ZREM', names, key)
  redis.call('ZREM', expiries, key)
  redis.call('HDEL', sizes, key)
  redis.call('HINCRBY', sizes, '', -size)
end

-- Forgets some of the keys that have expired, and says whether there were any.
local function sweep()
  local expired = redis.call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, 1000)
  for _, key in ipairs(expired) do remove(key) end
  return #expired > 0
end

local operations = { delete = remove }

-- Gives nothing if the entries together take more than `most` bytes.
function operations.get(most, ...)
  local entries, total = {}, 0
  for i, key in ipairs({ ... }) do
    entries[i] = entryOf(key)
    total = total + redis.call('STRLEN', entries[i])
  end
  return total <= tonumber(most) and redis.call('MGET', unpack(entries))
end

-- Gives nothing if the entry no longer has that version.
function operations.range(key, version, first, last)
  local same = redis.call('GETRANGE', entryOf(key), 0, #version - 1) == version
  return same and redis.call('GETRANGE', entryOf(key), first, last)
end

-- Gives 0 if the namespace would grow past `quota`.
function operations.put(quota, key, entry, ttl, expiration)
  local size = OVERHEAD + 4 * #key + #entry
  local function fits()
    return size <= sizeOf(key) or sizeOf('') - sizeOf(key) + size <= tonumber(quota)
  end
  -- Redis holds a script to its `maxmemory` only at the first write, if that could take memory.
  redis.call('HINCRBY', sizes, '', 0)
  while sweep() and not fits() do end
  if not fits() then return 0 end
  remove(key)
  redis.call('SET', entryOf(key), entry)
  redis.call('ZADD', names, 0, key)
  redis.call('HSET', sizes, key, size)
  redis.call('HINCRBY', sizes, '', size)
  if ttl ~= '' then expiration = now + ttl end
  if expiration ~= '' then
    redis.call('EXPIREAT', entryOf(key), expiration)
    redis.call('ZADD', expiries, expiration, key)
  end
  return 1
end

-- Gives the keys that exist, and the last that it looked at if there are more.
function operations.list(prefix, after, limit)
  sweep()
  limit = tonumber(limit)
  local from = after == '' and '[' .. prefix or '(' .. after
  -- No UTF-8 has the byte 255.
  local keys = redis.call('ZRANGEBYLEX', names, from, '(' .. prefix .. '\255', 'LIMIT', 0, limit + 1)
  local found = {}
  for i = 1, math.min(#keys, limit) do
    local metadata = redis.call('GETRANGE', entryOf(keys[i]), 0, MAX_HEAD):match('\n(.-)\n')
    if metadata then
      table.insert(found, { keys[i], metadata, tonumber(redis.call('ZSCORE', expiries, keys[i])) or 0 })
    end
  end
  return { found, #keys > limit and keys[limit] }
end

return operations[ARGV[1]](unpack(ARGV, 2))
