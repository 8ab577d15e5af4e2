-- One wide table with a serial key, changed in batches. psql's variable `rows` gives its size.
CREATE TABLE orders (
  id          bigint NOT NULL,
  customer_id int NOT NULL,
  status      text NOT NULL,
  amount      numeric(12, 2) NOT NULL,
  qty         smallint,
  price       float8,
  paid        boolean,
  sku         text,
  note        text,
  ref         uuid,
  created_at  timestamptz NOT NULL,
  attrs       jsonb
);

INSERT INTO orders
SELECT n,
       random(0, 1000000),
       ('{new,paid,packed,shipped,done}'::text[])[random(1, 5)],
       random(0.00, 10000.00),
       random(0, 20),
       random(0.00, 500.00),
       random(1, 10) <= 7,
       'SKU-' || random(0, 50000),
       CASE WHEN random(1, 10) <= 3 THEN md5(n::text) END,
       uuidv4(),
       '2026-01-01Z'::timestamptz + n * '1700 ms'::interval,
       jsonb_build_object('v', random(0, 40), 'ch', ('{web,ios,android}'::text[])[random(1, 3)])
FROM generate_series(1, :rows) AS n;

ALTER TABLE orders ADD PRIMARY KEY (id);

CREATE PROCEDURE place(first_id bigint, amount_of_orders int) LANGUAGE sql AS $$
  INSERT INTO orders
  SELECT first_id + n, n, 'new', 12.5, 1, 3.5, false, 'SKU-' || n, NULL, uuidv4(), now(), '{"v": 1, "ch": "web"}'
  FROM generate_series(0, amount_of_orders - 1) AS n
$$;

-- A transaction holds 100 changes: 70 updates scattered over the first 90% of the table, 20 inserts and 10 deletes.
CREATE PROCEDURE churn(size bigint, changes bigint) LANGUAGE plpgsql AS $$
DECLARE
  scattered bigint[];
  doomed    bigint := size * 92 / 100;
BEGIN
  FOR batch IN 0 .. changes / 100 - 1 LOOP
    SELECT array_agg(n * 7919 % (size * 9 / 10) + 1) INTO scattered
    FROM generate_series(batch * 70::bigint, batch * 70 + 69) AS n;
    UPDATE orders SET amount = amount + 1, status = 'shipped' WHERE id = ANY (scattered);
    CALL place(size * 12 / 10 + batch * 20, 20);
    DELETE FROM orders WHERE id >= doomed AND id < doomed + 10;
    doomed := doomed + 10;
    COMMIT;
  END LOOP;
  CALL place(1000000000000, 1);
END $$;
