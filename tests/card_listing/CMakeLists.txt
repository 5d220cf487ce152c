runnel_test(card_listing)
