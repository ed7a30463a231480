/** The upper of the two middle values, when there are two. */
export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];
