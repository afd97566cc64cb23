import numpy as np

from augscope.core.cache import ByteCache, freeze


def test_the_least_recently_used_go_when_the_bytes_run_out():
    cache = ByteCache(35_000)
    for key in (1, 2, 3, 1, 4):
        cache.get(key, lambda: np.zeros(10_000, np.uint8))
    assert cache.used <= cache.capacity
    assert [cache.get(key, lambda: None) is None for key in (1, 3, 4, 2)] == [False, False, False, True]


def test_an_entry_goes_with_its_array_and_a_writable_array_is_never_cached():
    cache, array = ByteCache(10**6), np.arange(1000)
    assert cache.derived(array, "sum", array.sum) == 499_500
    array[0] = 7
    assert (cache.derived(array, "sum", array.sum), cache.used) == (499_507, 0)
    cache.derived(freeze(array), "copy", array.copy)
    assert cache.used > array.nbytes
    del array
    cache.get("anything", int)
    assert cache.used < 1000
