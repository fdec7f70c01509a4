export const ORDERS = `select 1`;
