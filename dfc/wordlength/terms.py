"""Values as sums of products, in which each factor is a function of a different base."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from dfc.ir.reals.algebra import Algebra
from dfc.wordlength import constants
from dfc.wordlength.univariate import Bases

Product = tuple[int, ...]  # its factors' nodes, in order


@dataclass(frozen=True)
class Sum:
    """A constant plus multiples of products."""

    constant: Fraction = Fraction(0)
    terms: Mapping[Product, Fraction] = field(default_factory=dict)

    def scaled(self, by: Fraction) -> "Sum":
        return Sum(self.constant * by, {p: c * by for p, c in self.terms.items() if by})


class Terms:
    """Arithmetic on sums, which builds nodes only when it must."""

    def __init__(self, algebra: Algebra, bases: Bases) -> None:
        self.algebra, self.bases = algebra, bases
        self._private: dict[int, Sum] = {}  # what each sum with a single reader was made from
        self._depths: list[int] = []

    def of(self, node: int, coefficient: Fraction = Fraction(1)) -> Sum:
        """A multiple of a node."""
        line, base = self.bases.line(node), self.bases[node]
        if line is None:
            return Sum(terms={(node,): coefficient})
        terms: dict[Product, Fraction] = {} if base is None or not line[0] else {(base,): line[0]}
        return Sum(line[1], terms).scaled(coefficient)

    def add(self, parts: Iterable[Sum]) -> Sum:
        """The sum of the parts, in which functions of one base become one term."""
        constant = Fraction(0)
        terms: dict[Product, Fraction] = {}
        for part in parts:
            constant += part.constant
            for product, coefficient in part.terms.items():
                terms[product] = terms.get(product, 0) + coefficient
        alone: dict[int | None, Product] = {}
        for product in [product for product in terms if len(product) == 1 and terms[product]]:
            other = alone.setdefault(self.bases[product[0]], product)
            if other != product:
                pair = (self.algebra.scale(terms.pop(p), p[0]) for p in (other, product))
                both = alone[self.bases[product[0]]] = (self.algebra.plus(*pair),)
                terms[both] = terms.get(both, 0) + Fraction(1)
        return Sum(constant, {product: c for product, c in terms.items() if c})

    def multiply(self, a: Sum, b: Sum) -> Sum:
        if not (a.terms and b.terms):
            return a.scaled(b.constant) if a.terms else b.scaled(a.constant)
        (c, left), (d, right) = self.factors(a), self.factors(b)
        return self.term(c * d, (*left, *right))

    def term(self, coefficient: Fraction, factors: Iterable[int]) -> Sum:
        """A multiple of a product, in which functions of one base become one factor."""
        merged: dict[int | None, int] = {}
        for factor in factors:
            base = self.bases[factor]
            merged[base] = self.algebra.times(merged[base], factor) if base in merged else factor
        if len(merged) == 1:
            return self.of(merged.popitem()[1], coefficient)
        return (
            Sum(terms={tuple(sorted(merged.values())): coefficient}) if merged else Sum(coefficient)
        )

    def factors(self, value: Sum, shared: bool = False) -> tuple[Fraction, Product]:
        """A sum as a multiple of one product. If it will be `shared`, that has only one factor."""
        if not value.terms:
            return value.constant, ()
        if len(value.terms) > 1:
            value = self._gathered(value)
        product, unit = self._unit(value)
        if len(value.terms) == 1 and not value.constant and not shared:
            return unit, product
        inner = Sum(terms=value.terms).scaled(1 / unit)
        node = self.node(inner)
        if shared:
            self._private.pop(node, None)
        elif self.bases[node] == node and inner.terms.keys() != {(node,)}:
            self._private[node] = inner
        return unit, (self.algebra.plus(node, self.algebra.number(value.constant / unit)),)

    def node(self, value: Sum) -> int:
        """Builds a sum. Terms with equal coefficients, and no table to hide them in, share one."""
        value = self._gathered(value)
        value = self.add([Sum(value.constant), *map(self._distributed, value.terms.items())])
        constant = value.constant
        parts: list[tuple[bool, int]] = []
        groups: dict[Fraction, list[tuple[bool, int]]] = {}
        for product, coefficient in sorted(value.terms.items()):
            host = self._host(product)
            if host is None:
                signed = (coefficient < 0, self._product(product))
                groups.setdefault(abs(coefficient), []).append(signed)
                continue
            hosted = self.algebra.scale(abs(coefficient), host)
            if len(product) == 1 and constant:
                offset = constant if coefficient > 0 else -constant
                hosted, constant = (
                    self.algebra.plus(hosted, self.algebra.number(offset)),
                    Fraction(0),
                )
            factors = [hosted if factor == host else factor for factor in product]
            parts.append((coefficient < 0, self._product(factors)))
        for size, group in groups.items():
            negative, total = self._tree(group, self._signed_sum)
            parts.append((negative, self.algebra.scale(size, total)))
        if constant or not parts:
            parts.append((False, self.algebra.number(constant)))
        negative, total = self._tree(parts, self._signed_sum)
        return self.algebra.apply("neg", total) if negative else total

    def _unit(self, value: Sum) -> tuple[Product, Fraction]:
        """The term whose coefficient saves the most multiplications when it is taken outside."""
        terms = sorted(value.terms.items())
        bare = [term for term in terms if self._host(term[0]) is None] or terms
        counts = Counter(abs(coefficient) for _, coefficient in bare)
        return max(bare, key=lambda term: counts[abs(term[1])])

    def _gathered(self, value: Sum) -> Sum:
        """a·x + b·x as (a + b)·x, for the commonest factors first."""
        while True:
            counts = Counter(f for product in sorted(value.terms) if product[1:] for f in product)
            common, count = max(counts.items(), key=lambda item: item[1], default=(0, 0))
            if count < 2:
                return value
            inner = self.add(
                self.term(coefficient, (factor for factor in product if factor != common))
                for product, coefficient in value.terms.items()
                if common in product
            )
            rest = {product: c for product, c in value.terms.items() if common not in product}
            value = self.add([Sum(value.constant, rest), self.multiply(inner, self.of(common))])

    def _distributed(self, term: tuple[Product, Fraction]) -> Sum:
        """f(v)·(g(v)·a + h(v)·b) as (fg)(v)·a + (fh)(v)·b, which saves a table and a product."""
        product, coefficient = term
        for factor in product:
            line, base = self.bases.line(factor), self.bases[factor]
            if line is None or base not in self._private:
                continue
            inner = self.add([self._private[base].scaled(line[0]), Sum(line[1])])
            for other in product:
                curved = ({self.bases[f] for f in p if self._is_curved(f)} for p in inner.terms)
                if all(self.bases[other] in bases for bases in curved):
                    parts = [self.term(c, (*p, other)) for p, c in inner.terms.items()]
                    parts += [self.of(other, inner.constant)] if inner.constant else []
                    inner = self.add(parts).scaled(coefficient)
                    rest = [f for f in product if f not in (factor, other)]
                    return self.term(Fraction(1), [self.node(inner), *rest]) if rest else inner
        return Sum(terms={product: coefficient})

    def _is_curved(self, factor: int) -> bool:
        return self.bases.line(factor) is None and self._mask(factor) is None

    def _host(self, product: Product) -> int | None:
        """The factor that can take a coefficient for nothing: the one likeliest to be a table."""
        curved = [factor for factor in product if self._is_curved(factor)]
        return max(
            curved, key=lambda f: (self.bases.is_hard(f), len(self.bases.body(f))), default=None
        )

    def _mask(self, factor: int) -> tuple[int, bool] | None:
        """For a factor that is 1 or 0: its condition, and the truth for which it is 1."""
        node = self.algebra[factor]
        choices = [self.algebra.value(arg) for arg in node.args[1:]]
        if node.op == "select" and choices in ([1, 0], [0, 1]):
            return node.args[0], choices[0] == 1
        return None

    def _product(self, factors: Iterable[int]) -> int:
        masks = {factor: self._mask(factor) for factor in factors}
        plain = [(False, factor) for factor, mask in masks.items() if mask is None]
        plain = plain or [(False, self.algebra.number(1))]
        _, total = self._tree(plain, lambda a, b: (False, self.algebra.times(a[1], b[1])))
        for condition, truth in filter(None, masks.values()):
            choices = (total, self.algebra.number(0))
            total = self.algebra.select(condition, *(choices if truth else choices[::-1]))
        return total

    def _signed_sum(self, a: tuple[bool, int], b: tuple[bool, int]) -> tuple[bool, int]:
        a, b = sorted((a, b))
        if a[0] == b[0]:
            return a[0], self.algebra.plus(a[1], b[1])
        return False, self.algebra.minus(a[1], b[1])

    def _tree(
        self,
        parts: list[tuple[bool, int]],
        join: Callable[[tuple[bool, int], tuple[bool, int]], tuple[bool, int]],
    ) -> tuple[bool, int]:
        """Joins signed nodes two at a time, the earliest first, which keeps the pipeline short."""
        heap = sorted((self._depth(part[1]), part) for part in parts)
        while len(heap) > 1:
            joined = join(heapq.heappop(heap)[1], heapq.heappop(heap)[1])
            heapq.heappush(heap, (self._depth(joined[1]), joined))
        return heap[0][1]

    def _depth(self, index: int) -> int:
        for new in range(len(self._depths), index + 1):
            base = self.bases[new]
            if base == new:
                depth = 1 + max((self._depths[arg] for arg in self.algebra[new].args), default=-1)
            else:
                depth = (
                    0
                    if base is None
                    else self._depths[base] + 1 + constants.TABLE_DEPTH * self._is_curved(new)
                )
            self._depths.append(depth)
        return self._depths[index]
