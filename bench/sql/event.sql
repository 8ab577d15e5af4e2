-- The reference event: 22 services, 4 kinds, a million entities, and a short JSON payload with an array of items.
WITH
  ['orders', 'payments', 'catalog', 'search', 'basket', 'checkout', 'accounts', 'inventory', 'shipping', 'pricing',
   'reviews', 'notifications', 'fraud', 'returns', 'loyalty', 'invoices', 'tax', 'support', 'media', 'coupons',
   'warehouse', 'audit'] AS services,
  ['eu-west', 'us-east', 'eu-central', 'us-west', 'ap-south', 'ap-northeast', 'sa-east', 'af-south'] AS regions
SELECT
  toInt64(n) AS id,
  fromUnixTimestamp64Milli(toInt64(1767225600000 + n / 6 - skewed(n, 1, 200)), 'UTC') AS ts,
  services[1 + skewed(n, 2, 22)] AS service,
  ['updated', 'created', 'viewed', 'deleted'][1 + skewed(n, 3, 4)] AS kind,
  toInt64(dice(n, 4) * 1000000) AS entity,
  if(dice(n, 5) < 0.3, NULL, (99 + skewed(n, 6, 50000)) / 100) AS amount,
  toBool(dice(n, 7) < 0.97) AS ok,
  if(dice(n, 8) < 0.1, NULL, regions[1 + skewed(n, 9, 8)]) AS region,
  toInt32(if(dice(n, 10) < 0.9, 1, 2 + skewed(n, 11, 4))) AS attempt,
  concat(
    '{"channel":"', ['web', 'app', 'api'][1 + skewed(n, 12, 3)], '","items":[',
    arrayStringConcat(arrayMap(
      i -> concat('{"sku":"SKU-', toString(10000 + skewed(n, 20 + i, 20000)), '","qty":',
                  toString(1 + skewed(n, 30 + i, 4)), '}'),
      range(1 + skewed(n, 13, 4))), ','),
    ']}') AS payload
FROM serials
