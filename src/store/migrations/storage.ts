export const STORAGE = `select 1`;
