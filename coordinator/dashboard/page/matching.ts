// How a filter's words are found in names.

/** Letters whose mark is no separate character in Unicode. */
const PLAIN: Record<string, string> = { ß: 'ss', æ: 'ae', œ: 'oe', ø: 'o', ł: 'l', đ: 'd', ı: 'i', ς: 'σ' };

/** Without case and accents. What parts the words of a name becomes a space. */
const folded = (text: string): string =>
  text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, '')
    .replace(/[ßæœøłđıς]/g, (letter) => PLAIN[letter])
    .replace(/[\s_]+/g, ' ');

/** Whether a row's texts hold each of the filter's words, in any order. An empty filter takes every row. */
export function matcher(filter: string): (texts: string[]) => boolean {
  const words = folded(filter).split(' ').filter(Boolean);
  if (words.length === 0) return () => true;
  return (texts) => {
    const joined = texts.map((text) => folded(text).replaceAll(' ', '')).join(' ');
    return words.every((word) => joined.includes(word));
  };
}
